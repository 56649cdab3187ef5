"""The costly work on a response, which helper processes do: its WARC record, and what the database keeps about it."""

from typing import NamedTuple

from keepnet.model import Content, Response
from keepnet.page.reading import ParseOptions, read
from keepnet.store.archive.warc import Original, WarcRecord, conversion_of, record_of


class Job(NamedTuple):
    response: Response
    options: ParseOptions
    original: Original | None = None
    rendered_from: str | None = None  # the ID of the raw response's record, if this is what a browser made of it
    payload_digest: str | None = None  # given, or empty, if its record has been made already


class Packed(NamedTuple):
    record: WarcRecord | None
    content: Content | None = None
    links: bytes | None = None
    is_shell: bool = False
    asks_password: bool = False
    limit: str | None = None


def pack(job: Job) -> Packed:
    record = record_for(job) if job.payload_digest is None else None
    response = job.response
    if response.status == 304 or not (response.head or response.status == 200):
        return Packed(record)
    reading = read(response, job.options, record.payload_digest if record else job.payload_digest)
    return Packed(record, reading.content, reading.links.pack() if reading.links else None, *reading[2:])


def record_for(job: Job) -> WarcRecord | None:
    response = job.response
    if job.rendered_from is not None:
        return conversion_of(response, job.rendered_from)
    # An FTP refusal has nothing to keep.
    return record_of(response, job.original) if response.head or response.status == 200 else None
