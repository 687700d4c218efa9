import unittest

import bill


class Hidden(unittest.TestCase):
    def test_tie_goes_to_the_earlier(self):
        self.assertEqual(bill.split(101, [1, 1, 1]), [34, 34, 33])

    def test_largest_loss_first(self):
        self.assertEqual(bill.split(10, [1, 4, 2]), [1, 6, 3])

    def test_zeros(self):
        self.assertEqual(bill.split(5, [0, 1, 1]), [0, 3, 2])
        self.assertEqual(bill.split(0, [2, 3]), [0, 0])

    def test_any_size(self):
        self.assertEqual(bill.split(3 * 10**20 + 4, [1, 1, 1]), [10**20 + 2, 10**20 + 1, 10**20 + 1])

    def test_refusals(self):
        for total, weights in ((-1, [1]), (5, [2, -1]), (5, [0, 0]), (5, [])):
            self.assertRaises(ValueError, bill.split, total, weights)
