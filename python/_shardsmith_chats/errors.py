class Unusable(Exception):
    """No chat can be packed with this template."""


class Rejected(Exception):
    """One chat cannot be packed. The kind is "malformed", "template" or "mask"."""

    def __init__(self, kind: str, reason: str) -> None:
        super().__init__(reason)
        self.kind = kind
