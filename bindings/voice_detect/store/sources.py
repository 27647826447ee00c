"""Where a publisher's file is, and what it must hash to."""

import re
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any, Literal


@dataclass(frozen=True)
class Source:
    hub: Literal["huggingface", "modelscope", "github", "url"]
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
    def url(self) -> str:
        match self.hub:
            case "huggingface":
                from huggingface_hub import hf_hub_url

                return hf_hub_url(self.repo, self.file, revision=self.revision)
            case "modelscope":
                query = f"Revision={self.revision}&FilePath={self.file}"
                return f"https://modelscope.cn/api/v1/models/{self.repo}/repo?{query}"
            case "github":
                return f"https://raw.githubusercontent.com/{self.repo}/{self.revision}/{self.file}"
            case "url":
                return f"{self.repo}/{self.file}"

    @property
    def page(self) -> str:
        """Where a person accepts a gated repository's conditions."""
        return f"https://huggingface.co/{self.repo}"

    @property
    def public_url(self) -> str:
        """The address without the password that a mirror's may hold."""
        return re.sub(r"//[^/]*@", "//", self.url, count=1)
