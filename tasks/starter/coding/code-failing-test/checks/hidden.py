import unittest

import pages


class Hidden(unittest.TestCase):
    def test_count(self):
        self.assertEqual([pages.count([0] * n, 10) for n in (0, 1, 10, 11, 20, 25)], [0, 1, 1, 2, 2, 3])

    def test_first_page(self):
        self.assertEqual(pages.page([1, 2, 3], 1, 2), [1, 2])

    def test_the_end(self):
        self.assertEqual([pages.page([1, 2, 3], n, 2) for n in (2, 3)], [[3], []])
