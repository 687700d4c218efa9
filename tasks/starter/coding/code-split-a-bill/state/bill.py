def split(total, weights):
    """Shares a whole number of won in proportion to whole-number weights, and returns the list of shares.

    Each share is first rounded down. The won left over go, one each, to the shares that lost most by that, and to
    the earlier one in a tie. The result is exact for a total of any size.

    Raises ValueError for a negative total or weight, and where no weight is above 0.
    """
    raise NotImplementedError
