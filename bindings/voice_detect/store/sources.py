"""Where a publisher's file is, what it must hash to, and the notices that must travel with it."""

import os
import re
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any, Literal

MODELSCOPE_SITES = ("modelscope.cn", "www.modelscope.ai")


@dataclass(frozen=True)
class Source:
    hub: Literal["huggingface", "modelscope", "url"]
    repo: str  # for "url", the address of the file's folder
    revision: str
    file: str
    size: int  # bytes, and the cap on a download; a bound where the exact size is not known
    sha256: str | None  # None: pinned by its revision alone
    parameters: int | None = None  # what a file with no known hash is checked by instead
    gated: bool = False
    settings: dict[str, Any] = field(default_factory=dict)  # what its tensors do not show

    @property
    def file_name(self) -> str:
        return PurePosixPath(self.file).name

    @property
    def urls(self) -> list[str]:
        """In the order in which they are tried."""
        match self.hub:
            case "huggingface":
                from huggingface_hub import hf_hub_url

                return [hf_hub_url(self.repo, self.file, revision=self.revision)]
            case "modelscope":
                path = f"models/{self.repo}/repo?Revision={self.revision}&FilePath={self.file}"
                chosen = os.getenv("MODELSCOPE_ENDPOINT", "").strip().rstrip("/")
                sites = [chosen] if chosen else MODELSCOPE_SITES
                return [f"{'' if '://' in s else 'https://'}{s}/api/v1/{path}" for s in sites]
            case "url":
                return [f"{self.repo}/{self.file}"]

    @property
    def page(self) -> str:
        """Where a person accepts a gated repository's conditions."""
        return f"https://huggingface.co/{self.repo}"

    @property
    def public_url(self) -> str:
        """The address without the password that a mirror's may hold."""
        return re.sub(r"//[^/]*@", "//", self.urls[0], count=1)


_MIT = """\
{work}

MIT License

Copyright (c) {holder}

Permission is hereby granted, free of charge, to any person obtaining a copy
of this software and associated documentation files (the "Software"), to deal
in the Software without restriction, including without limitation the rights
to use, copy, modify, merge, publish, distribute, sublicense, and/or sell
copies of the Software, and to permit persons to whom the Software is
furnished to do so, subject to the following conditions:

The above copyright notice and this permission notice shall be included in all
copies or substantial portions of the Software.

THE SOFTWARE IS PROVIDED "AS IS", WITHOUT WARRANTY OF ANY KIND, EXPRESS OR
IMPLIED, INCLUDING BUT NOT LIMITED TO THE WARRANTIES OF MERCHANTABILITY,
FITNESS FOR A PARTICULAR PURPOSE AND NONINFRINGEMENT. IN NO EVENT SHALL THE
AUTHORS OR COPYRIGHT HOLDERS BE LIABLE FOR ANY CLAIM, DAMAGES OR OTHER
LIABILITY, WHETHER IN AN ACTION OF CONTRACT, TORT OR OTHERWISE, ARISING FROM,
OUT OF OR IN CONNECTION WITH THE SOFTWARE OR THE USE OR OTHER DEALINGS IN THE
SOFTWARE."""

PYANNOTE_NOTICE = _MIT.format(
    work="pyannote/segmentation-3.0, by Alexis Plaquet and Hervé Bredin (pyannote.audio).",
    holder="2023 CNRS",
)
AASIST_NOTICE = _MIT.format(work="AASIST, from clovaai/aasist.", holder="2021-present NAVER Corp.")
