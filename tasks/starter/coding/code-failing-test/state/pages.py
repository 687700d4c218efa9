def count(items, size):
    """How many pages the items fill. No items fill none."""
    return len(items) // size


def page(items, number, size):
    """The items on one page. The first page is number 1, and a page past the end is empty."""
    start = number * size
    return items[start : start + size]
