"""One self-contained web page that plays and corrects a result. Its scripts draw all of it."""

import base64
import hashlib
import html
import itertools
import json
import os
from pathlib import Path, PurePath
from string import Template
from urllib.parse import quote

from ...results import DOUBTFUL_BELOW
from ...words import PARAGRAPH_PAUSE, PARAGRAPH_SECONDS, join_texts
from ..document import UNKNOWN, Document, one_line, recording_name
from ..saved import record

_ASSETS = Path(__file__).parent
# Joined in this order into one script, so they share their top-level names.
_SCRIPTS = "common record edits history view player timeline transcript selection commands"


def write_page(document: Document) -> str:
    script = "\n".join(_asset(f"scripts/{name}.js") for name in _SCRIPTS.split())
    return Template(_asset("page.html")).substitute(
        title=html.escape(one_line(PurePath(document.file).name)),
        sources="".join(f'<source src="{url}">' for url in _urls(document)),
        data=_data(document).replace("<", "\\u003c"),  # so that no text can end its element
        style=_asset("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _data(document: Document) -> str:
    """The result as our JSON, and the settings that the scripts share with Python."""
    saved = record(document.result)
    texts = itertools.pairwise(["", *(cue["text"] for cue in saved.get("segments", ()))])
    data = {
        "record": saved,
        # The browser keeps edits under this, so that they never meet another result.
        "id": hashlib.sha256(json.dumps(saved).encode()).hexdigest(),
        "name": recording_name(document.file),
        "leads": ["" if a and join_texts((a, b)) == a + b else " " for a, b in texts],  # of cues
        "min_gap": document.min_gap,
        "exclusive": document.exclusive,
        "doubtful_below": DOUBTFUL_BELOW,
        "paragraph_pause": PARAGRAPH_PAUSE,
        "paragraph_seconds": PARAGRAPH_SECONDS,
        "unknown": UNKNOWN,
    }
    return json.dumps(data, ensure_ascii=False, separators=(",", ":"))


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text("utf-8")


def _urls(document: Document) -> list[str]:
    """The recording where it is now, and then beside the page, in case the two are moved."""
    paths = filter(None, [document.relative_path, PurePath(document.file).name])
    # Quoted and led by "./", no name can be taken for a scheme, a query or a fragment.
    urls = ("./" + quote(os.fsencode(path)) for path in paths)
    return list(dict.fromkeys(urls))
