import unittest

import slug


class Hidden(unittest.TestCase):
    def test_runs_become_one_hyphen(self):
        self.assertEqual(slug.slugify("Hello,  World!"), "hello-world")
        self.assertEqual(slug.slugify("snake_case -- 2"), "snake-case-2")

    def test_ends(self):
        self.assertEqual(slug.slugify("  (draft) "), "draft")

    def test_accents(self):
        self.assertEqual(slug.slugify("Crème Brûlée"), "creme-brulee")

    def test_korean(self):
        self.assertEqual(slug.slugify("출장 규정 2026"), "출장-규정-2026")

    def test_letters_of_any_script(self):
        self.assertEqual(slug.slugify("北京 2026"), "北京-2026")
        self.assertEqual(slug.slugify("Москва, Αθήνα"), "москва-αθηνα")

    def test_nothing_left(self):
        self.assertEqual(slug.slugify("?!"), "")
