"""A FIDO key without hardware: run in place of ssh-sk-helper, it signs once it is given the PIN."""

import hashlib
import struct
import sys

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

PIN = b"4321"
KIND = b"sk-ssh-ed25519@openssh.com"
SIGN, ENROLL, ERROR, WRONG_PIN = 1, 2, 0, 43
TOUCHED_AND_VERIFIED = b"\x05"
KEY = Ed25519PrivateKey.from_private_bytes(bytes(32))


def packed(*parts):
    return b"".join(struct.pack(">I", len(part)) + part for part in parts)


def reply(request):
    if int.from_bytes(request[:4]) == ENROLL:
        key = packed(KIND, KEY.public_key().public_bytes_raw(), b"ssh:") + TOUCHED_AND_VERIFIED + packed(b"handle", b"")
        return ENROLL, packed(key, b"")
    if not request.endswith(packed(PIN)):
        return ERROR, WRONG_PIN.to_bytes(4)
    rest = request[9:]
    for _ in ("key", "provider", "data"):
        size = int.from_bytes(rest[:4])
        data, rest = rest[4 : 4 + size], rest[4 + size :]
    state = TOUCHED_AND_VERIFIED + bytes(4)
    signature = KEY.sign(hashlib.sha256(b"ssh:").digest() + state + hashlib.sha256(data).digest())
    return SIGN, packed(packed(KIND, signature) + state)


if __name__ == "__main__":
    message = sys.stdin.buffer.read(int.from_bytes(sys.stdin.buffer.read(4)))
    kind, body = reply(message[1:])
    sys.stdout.buffer.write(packed(message[:1] + kind.to_bytes(4) + body))
