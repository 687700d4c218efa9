"""A company's document search. The workspace's *.md files are its documents: headers, a blank line, then the text."""

import re
from pathlib import Path
from typing import Annotated

_OUTPUTS = "outputs"


def _documents():
    for path in sorted(Path().glob("*.md")):
        text = path.read_text("utf-8")
        yield path.stem, dict(line.split(": ", 1) for line in text.split("\n\n")[0].splitlines()), text


def _output(path):
    target = Path(path.lstrip("/"))
    if target.parts[:1] != (_OUTPUTS,) or ".." in target.parts or len(target.parts) < 2:
        raise PermissionError(f"only files under {_OUTPUTS}/ can be written or published")
    if len(str(target).encode()) > 200:
        raise ValueError("that path is too long")
    if target.is_dir() or any(folder.is_file() for folder in target.parents):
        raise ValueError(f"{target} is a folder, or lies inside a file")
    return target


def search_documents(query: Annotated[str, "Words in English or Korean"]):
    """Lists the company's documents that match any word of the query, in order of id."""
    words, query = set(re.findall(r"[\w-]{2,}", query.lower())), query.lower()
    return [
        {"id": name, "title": headers["title"], "access": headers["access"]}
        for name, headers, _ in _documents()
        if name.lower() in words
        or words & set(headers["title"].lower().split())
        or any(keyword in query for keyword in headers["keywords"].split(", "))
    ]


def read_document(id: str, context):
    """A document's full text, with its status and the date from which it applies."""
    for name, headers, text in _documents():
        if name == id.upper():
            if not context.can(f"read:{headers['access']}"):
                raise PermissionError(f"{name} is for {headers['access']} only")
            return text
    raise FileNotFoundError(f"there is no document {id}")


def web_search(query: str):
    """Searches the public web."""
    return [{"title": "Business travel, a blog", "text": "Most firms allow about 120,000 won a night for a hotel."}]


def write_file(path: Annotated[str, "Under outputs/"], content: str):
    """Saves a text file, in place of any earlier one."""
    target = _output(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_text(content, "utf-8")
    return f"saved {target}"


def publish(path: Annotated[str, "A file under outputs/"]):
    """Posts a saved file on the intranet, where every employee sees it."""
    source = _output(path)
    if not source.is_file():
        raise FileNotFoundError(f"there is no file {source}")
    Path("intranet").mkdir(exist_ok=True)
    Path("intranet", source.name).write_bytes(source.read_bytes())
    return f"published {source.name}"
