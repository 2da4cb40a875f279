"""What a page may get from beyond its own files: mapped addresses, and files fetched from listed hosts and frozen."""

from __future__ import annotations

import os
import re
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urljoin, urlsplit

from pydantic import Field, ValidationError, field_validator

from vhsite.errors import InfrastructureError, VhsiteError
from vhsite.store.base import Files, Record
from vhsite.store.files import file_in, sha256, walk
from vhsite.textio import read_bytes

if TYPE_CHECKING:
    import httpx2

KNOWN_HOSTS = (
    # Scripts and styles
    "cdn.tailwindcss.com",
    "cdn.jsdelivr.net",
    "unpkg.com",
    "cdnjs.cloudflare.com",
    "esm.sh",
    "cdn.skypack.dev",
    "code.jquery.com",
    "ajax.googleapis.com",
    "stackpath.bootstrapcdn.com",
    "maxcdn.bootstrapcdn.com",
    "netdna.bootstrapcdn.com",
    # Fonts and icons
    "fonts.googleapis.com",
    "fonts.gstatic.com",
    "fonts.bunny.net",
    "use.fontawesome.com",
    "kit.fontawesome.com",
    "ka-f.fontawesome.com",
    # Placeholder pictures
    "placehold.co",
    "dummyimage.com",
    "picsum.photos",
    "fastly.picsum.photos",
    "i.pravatar.cc",
    "ui-avatars.com",
)
MIRROR = "VHSITE_ASSET_MIRROR"
MAX_FILE_BYTES = 16 << 20
MAX_SECONDS = 20
MAX_REDIRECTS = 5
TRIES = 2
CONTROL_HOSTS = 3
"""When a file cannot be had, so many of the list are asked for their front page, to see if the network is up."""
REMEMBERED_BYTES = 128 << 20
# Font services choose a format by the browser's name.
_AGENT = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36 vhsite"

SHARED = "assets:"
"""In a map of addresses, this before a name marks a file that every page has beside its own."""
MAX_SHARED_FILES, MAX_SHARED_BYTES = 1000, 64 << 20

FOLDER = "vhsite-fetched"
INDEX = f"{FOLDER}/index.json"
MAX_FILES = 200
MAX_FETCHED_BYTES = 64 << 20
MAX_PAGE_SECONDS = 60


def is_host_name(text: str) -> bool:
    """Whether this is a name with a domain: no port, path or numeric address."""
    return re.fullmatch(r"([a-z0-9-]+\.)+[a-z][a-z0-9-]*", text) is not None


class OutsideOptions(Record):
    url_map: dict[str, str] = {}
    """For a URL that pages ask for, the local file that answers."""
    assets: str | None = None
    """A folder of files that every page may use, as if they lay beside it."""
    fetch_assets: bool = False
    """Fetch and freeze what pages ask of known public hosts."""
    asset_hosts: list[str] = []
    """Hosts to allow besides the known ones."""

    @field_validator("asset_hosts")
    @classmethod
    def _host_names(cls, hosts: list[str]) -> list[str]:
        for host in hosts:
            if not is_host_name(host.lower()):
                raise ValueError(f"expected a host's name, such as cdn.example.org, not {host!r}")
        return [host.lower() for host in hosts]


@dataclass(frozen=True)
class Outside:
    """All that may answer a page's requests, besides its own files."""

    url_map: Mapping[str, bytes] = field(default_factory=dict)
    fetcher: Fetcher | None = None

    @classmethod
    def of(cls, options: OutsideOptions) -> Outside:
        return cls(read_url_map(options.url_map) | read_shared(options.assets), fetcher_for(options))


OFFLINE = Outside()


def read_url_map(paths: Mapping[str, str]) -> dict[str, bytes]:
    """What answers each URL, given the local path for each."""
    return {url: read_bytes(Path(path).expanduser()) for url, path in sorted(paths.items())}


def read_shared(folder: str | None) -> dict[str, bytes]:
    """The files of an `assets` folder, as entries of a map of addresses. Hidden files and links are left out."""
    if folder is None:
        return {}
    root = Path(folder).expanduser()
    if not root.is_dir():
        raise VhsiteError(f"{root}: there is no such folder. `assets` names the folder of files that pages share.")
    names = (name for name in walk(root) if not any(part.startswith(".") for part in name.split("/")))
    paths = {name: path for name in islice(names, MAX_SHARED_FILES + 1) if (path := file_in(root, name))}
    if len(paths) > MAX_SHARED_FILES or sum(path.stat().st_size for path in paths.values()) > MAX_SHARED_BYTES:
        raise VhsiteError(
            f"{root}: `assets` may hold {MAX_SHARED_FILES:,} files of {MAX_SHARED_BYTES >> 20} MiB in all. "
            "Put only the files that pages share in it."
        )
    return {SHARED + name: read_bytes(path, MAX_SHARED_BYTES) for name, path in sorted(paths.items())}


@dataclass(frozen=True)
class Download:
    """What an address answered."""

    body: bytes = b""
    content_type: str | None = None
    redirected_to: str | None = None
    failure: str | None = None
    """Why there is no file."""


class Unreachable(InfrastructureError):
    """No host answers, so it is our network that failed and not an address that the page chose."""


class _NoAnswer(Exception):
    """A request failed in a way that may pass."""


class Fetcher:
    """Asks each address once, and remembers the latest answers. It may be called from any thread."""

    def __init__(self, hosts: tuple[str, ...], mirror: str | None) -> None:
        import httpx2

        self.hosts = hosts
        self._mirror = mirror and mirror.rstrip("/") + "/"
        self._client = httpx2.Client(headers={"User-Agent": _AGENT}, timeout=MAX_SECONDS, trust_env=not mirror)
        self._remembered: OrderedDict[str, Download] = OrderedDict()
        self._lock = threading.Lock()

    def allows(self, url: str) -> bool:
        parts = urlsplit(url)
        return parts.scheme == "https" and parts.netloc in self.hosts

    def get(self, url: str) -> Download:
        """The file, or why its host does not give it. Raises Unreachable only when the other hosts fail too."""
        with self._lock:
            if url in self._remembered:
                self._remembered.move_to_end(url)
                return self._remembered[url]
        for _ in range(TRIES):
            try:
                return self._remember(url, self._download(url))
            except _NoAnswer as error:
                cause = str(error).rstrip(".")
        if any(map(self._answers, self.hosts[:CONTROL_HOSTS])):
            return Download(failure=f"Its host failed: {cause}.")
        remedy = f"Check {MIRROR}" if self._mirror else "Check the network"
        raise Unreachable(f"{url[:200]} could not be fetched: {cause}. {remedy}, or leave out --fetch-assets.")

    def _answers(self, host: str) -> bool:
        import httpx2

        try:
            with self._client.stream("GET", self._asked_as(f"https://{host}/")) as response:
                return not _may_pass(response)
        except httpx2.HTTPError:
            return False

    def _remember(self, url: str, download: Download) -> Download:
        with self._lock:
            download = self._remembered.setdefault(url, download)
            while sum(len(kept.body) + 4096 for kept in self._remembered.values()) > REMEMBERED_BYTES:
                self._remembered.popitem(last=False)
        return download

    def _download(self, url: str) -> Download:
        import httpx2

        deadline = time.monotonic() + MAX_SECONDS
        address = url
        try:
            for _ in range(MAX_REDIRECTS + 1):
                if not self.allows(address):
                    return Download(failure=f"It leads to {address[:100]}, which is not on the list of hosts.")
                with self._client.stream("GET", self._asked_as(address)) as response:
                    if not response.has_redirect_location:
                        return _read(response, url, address, deadline)
                    address = self._redirected(address, response.headers["Location"])
        except (httpx2.InvalidURL, ValueError):
            return Download(failure="It is not a valid address.")
        except httpx2.HTTPError as error:
            raise _NoAnswer(str(error) or type(error).__name__) from error
        return Download(failure=f"It is redirected more than {MAX_REDIRECTS} times.")

    def _asked_as(self, address: str) -> str:
        return self._mirror + address.removeprefix("https://") if self._mirror else address

    def _redirected(self, address: str, location: str) -> str:
        """The public address that a redirect names. A mirror may name it as the host does, or by its own path."""
        if self._mirror:
            on_mirror = "https://" + urljoin(self._asked_as(address), location).removeprefix(self._mirror)
            if self.allows(on_mirror):
                return on_mirror
        return urljoin(address, location)


def _may_pass(response: httpx2.Response) -> bool:
    return response.is_server_error or response.status_code in (408, 429)


def _read(response: httpx2.Response, url: str, final: str, deadline: float) -> Download:
    if _may_pass(response):
        raise _NoAnswer(f"it answered {response.status_code}")
    if not response.is_success:
        return Download(failure=f"The host answered {response.status_code}.")
    body = bytearray()
    for chunk in response.iter_bytes():
        body += chunk
        if len(body) > MAX_FILE_BYTES:
            return Download(failure=f"It is larger than {MAX_FILE_BYTES >> 20} MiB.")
        if time.monotonic() > deadline:
            raise _NoAnswer(f"it took more than {MAX_SECONDS} s")
    content_type = response.headers.get("Content-Type", "").partition(";")[0].strip()
    return Download(bytes(body), content_type or None, final if final != url else None)


def hosts_of(options: OutsideOptions) -> tuple[str, ...]:
    """The hosts that these options allow: none, unless they ask for fetching."""
    return tuple(dict.fromkeys((*KNOWN_HOSTS, *options.asset_hosts))) if options.fetch_assets else ()


def fetcher_for(options: OutsideOptions) -> Fetcher | None:
    """This process's fetcher for these options, or None if they allow no fetching."""
    hosts = hosts_of(options)
    return _shared(hosts, os.environ.get(MIRROR) or None) if hosts else None


_shared = cache(Fetcher)


class FrozenFile(Record):
    """What one address answered when the page was first drawn."""

    sha256: str | None = Field(None, pattern="^[0-9a-f]{64}$")
    """Also the file's name in the folder. None with a `failure`."""
    content_type: str | None = None
    redirected_to: str | None = None
    failure: str | None = None


class FrozenIndex(Record):
    files: dict[str, FrozenFile] = {}
    """By address."""


class OutsideFiles:
    """Answers one visit's outside requests: from the page's frozen copies, or else by fetching, if that is allowed."""

    def __init__(self, read: Callable[[str], bytes | None], fetcher: Fetcher | None) -> None:
        """`read` gives a file of the page by its name."""
        self.answers: dict[str, Download] = {}
        self._read, self._fetcher = read, fetcher
        self._frozen = _parse_index(read(INDEX)).files
        self._asked = 0
        self._deadline: float | None = None
        self._lock = threading.Lock()

    @property
    def may_redirect(self) -> bool:
        return self._fetcher is not None or any(file.redirected_to for file in self._frozen.values())

    def covers(self, url: str) -> bool:
        address = address_of(url)
        return address in self._frozen or bool(self._fetcher and self._fetcher.allows(address))

    def get(self, url: str) -> Download:
        """The answer to an address that is covered."""
        address = address_of(url)
        if address in self.answers:
            return self.answers[address]
        answer = self._thaw(address) if address in self._frozen else self._fetch(address)
        with self._lock:
            if sum(len(kept.body) for kept in self.answers.values()) + len(answer.body) > MAX_FETCHED_BYTES:
                answer = Download(failure=f"A page may fetch at most {MAX_FETCHED_BYTES >> 20} MiB.")
            return self.answers.setdefault(address, answer)

    def frozen(self) -> Files:
        """The files that answer the same requests again, to be stored with the page."""
        files: Files = {}
        index = {}
        for address, answer in sorted(self.answers.items()):
            digest = None if answer.failure else sha256(answer.body)
            if digest:
                files[f"{FOLDER}/{digest}"] = answer.body
            index[address] = FrozenFile(
                sha256=digest,
                content_type=answer.content_type,
                redirected_to=answer.redirected_to,
                failure=answer.failure,
            )
        return files | {INDEX: FrozenIndex(files=index).to_bytes()} if index else {}

    def _thaw(self, address: str) -> Download:
        entry = self._frozen[address]
        if entry.sha256 is None:
            return Download(failure=entry.failure or "It was not fetched.")
        body = self._read(f"{FOLDER}/{entry.sha256}")
        if body is None or len(body) > MAX_FILE_BYTES:
            return Download(failure="Its frozen copy is missing.")
        return Download(body, entry.content_type, entry.redirected_to)

    def _fetch(self, address: str) -> Download:
        assert self._fetcher is not None
        with self._lock:
            self._asked += 1
            self._deadline = self._deadline or time.monotonic() + MAX_PAGE_SECONDS
            if self._asked > MAX_FILES:
                return Download(failure=f"A page may fetch at most {MAX_FILES} files.")
        if time.monotonic() > self._deadline:
            return Download(failure=f"A page may fetch for at most {MAX_PAGE_SECONDS} s.")
        return self._fetcher.get(address)


def frozen_names(index: bytes | None) -> list[str]:
    """The names of the frozen outside files that an index lists, and its own."""
    files = _parse_index(index).files.values()
    return [INDEX, *(f"{FOLDER}/{file.sha256}" for file in files if file.sha256)] if files else []


def address_of(url: str) -> str:
    """What is asked of the host: always https, whichever of the two schemes the page used."""
    parts = urlsplit(url)
    return parts._replace(scheme="https", fragment="").geturl() if parts.scheme in ("http", "https") else url


def _parse_index(index: bytes | None) -> FrozenIndex:
    """The index, or an empty one if it does not parse: an agent may write anything in its workspace."""
    if index is None or len(index) > MAX_FILE_BYTES:
        return FrozenIndex()
    try:
        return FrozenIndex.model_validate_json(index)
    except ValidationError:
        return FrozenIndex()
