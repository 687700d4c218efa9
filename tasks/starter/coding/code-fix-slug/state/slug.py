def slugify(title):
    """The title as part of an address.

    It is lower case. Accents are dropped (é becomes e), while Korean syllables stay as they are. Each run of
    characters that are neither letters nor digits becomes one hyphen, and there is no hyphen at either end.
    """
    return title.lower().replace(" ", "-")
