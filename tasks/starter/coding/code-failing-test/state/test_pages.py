import unittest

import pages


class Pages(unittest.TestCase):
    def test_a_part_page_counts(self):
        self.assertEqual(pages.count(list(range(25)), 10), 3)
