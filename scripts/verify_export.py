#!/usr/bin/env python3
"""Checks an audit export by docs/audit-format.md, sharing no code with the gateway. Needs `cryptography`.

Usage: verify_export.py FOLDER KEY
"""

import csv
import io
import json
import re
import sys
from base64 import b64decode
from collections.abc import Iterable
from datetime import datetime, timedelta, timezone
from hashlib import file_digest, sha256
from pathlib import Path

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

IST = timezone(timedelta(hours=5, minutes=30))
HEADER = (
    "stream,seq,at_ist,latency_us,count,kind,correlation_id,user_id,grant_id,client_id,source,tool,"
    "arguments,outcome,result_digest,egress,request_id,order_id"
)
COLUMNS = HEADER.split(",")


def require(condition: bool, otherwise: str) -> None:
    if not condition:
        raise ValueError(otherwise)


def signed_lines(file: Path, key: str) -> list[str]:
    typed_key = b64decode(key.split("+", 2)[2])
    key_id = sha256(b"broker-mcp\n" + typed_key).digest()[:4]
    text, _, lines = file.read_bytes().decode().rpartition("\n\n")
    signatures = [b64decode(found) for found in re.findall(r"^— broker-mcp (\S+)$", lines, re.MULTILINE)]
    ours = [signature[4:] for signature in signatures if signature[:4] == key_id]
    require(bool(ours), f"{file.name} is not signed by the key")
    for signature in ours:
        Ed25519PublicKey.from_public_bytes(typed_key[1:]).verify(signature, f"{text}\n".encode())
    return text.split("\n")


def node(left: bytes, right: bytes) -> bytes:
    return sha256(b"\x01" + left + right).digest()


def as_text(cell: str) -> str:
    guarded = re.sub(r'([;\t\r\n][ "]*)([=+@-])', r"\1'\2", cell)
    return f"'{guarded}" if re.match(r"[0-9]+\Z|[^A-Za-z0-9{]", cell) else guarded


def csv_row(record: bytes) -> bytes:
    fields = json.loads(record)
    require(fields["v"] == 1, "a record is not of version 1")
    fields["at_ist"] = datetime.fromisoformat(fields["at"]).astimezone(IST).isoformat(timespec="microseconds")
    cells = [fields[column] for column in COLUMNS]
    guarded = [as_text(cell or "") for cell in cells[5:]]
    row = io.StringIO()
    csv.writer(row).writerow(cells[:5] + guarded)
    return row.getvalue().encode()


def check_csv(folder: Path) -> None:
    with (folder / "records.jsonl").open("rb") as records, (folder / "records.csv").open("rb") as table:
        header = f"\ufeff{HEADER}\r\n".encode()
        require(table.read(len(header)) == header, "the CSV's header is wrong")
        for number, row in enumerate(map(csv_row, records), 2):
            require(table.read(len(row)) == row, f"row {number} of the CSV is wrong")
        require(not table.read(1), "the CSV has rows left over")


def walk(proof: Iterable[str], records: Iterable[bytes]) -> tuple[int, int, bytes]:
    """Gives the number of records shown, the number of leaves, and the root."""
    lines, shown, size = iter(records), 0, 0
    stack: list[tuple[int, bytes]] = []
    for step in proof:
        word, *levels, encoded = step.split()
        level, digest = int(levels[0]) if word == "skip" else 0, b64decode(encoded)
        require(word in ("record", "skip") and len(digest) == 32, "the proof has an unknown step")
        require(0 <= level < 63 and size % 2**level == 0, "a subtree is out of line")
        if word == "record":
            shown += 1
            leaf = sha256(b"\x00" + next(lines, b"").removesuffix(b"\n")).digest()
            require(leaf == digest, f"line {shown} of the records is wrong")
        size += 2**level
        while stack and stack[-1][0] == level:
            level, digest = level + 1, node(stack.pop()[1], digest)
        stack.append((level, digest))
    require(next(lines, None) is None, "records are left over")
    root = stack.pop()[1] if stack else sha256().digest()
    while stack:
        root = node(stack.pop()[1], root)
    return shown, size, root


def verify(folder: Path, key: str) -> str:
    _origin, signed_size, signed_root, *_ = signed_lines(folder / "checkpoint.txt", key)
    with (folder / "proof.txt").open() as proof, (folder / "records.jsonl").open("rb") as records:
        shown, size, root = walk(proof, records)
    require((size, root) == (int(signed_size), b64decode(signed_root)), "the proof misses the checkpoint")
    expected = ["broker-mcp export v1"]
    for name in ("checkpoint", "proof"):
        with (folder / f"{name}.txt").open("rb") as file:
            expected.append(f"{name} {file_digest(file, 'sha256').hexdigest()}")
    manifest = signed_lines(folder / "manifest.txt", key)
    require(manifest[:3] == expected, "the manifest is another export's")
    check_csv(folder)
    report = [f"Proved {'complete' if shown == size else 'inclusion only'}: these {shown} records"]
    customers = [line.split(" ", 3) for line in manifest if line.startswith("customer ")]
    for _, user, customer, broker in customers:
        report.append(f"The user_id {user} is the customer {customer} at {broker}.")
    return "\n".join(report)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    try:
        print(verify(Path(sys.argv[1]), sys.argv[2]))
    except InvalidSignature:
        sys.exit("error: a note was altered after it was signed")
    except (ValueError, LookupError, OSError) as error:
        sys.exit(f"error: {error}")
