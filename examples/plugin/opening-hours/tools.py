PAGES = ["On weekdays the library closes at 20:00.", "On Saturday the library closes at 17:00."]


def search(query: str) -> str:
    """The page that shares the most words with the query."""
    words = set(query.lower().strip("?").split())
    return max(PAGES, key=lambda page: len(words & set(page.lower().split())))
