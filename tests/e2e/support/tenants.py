"""Tokens for two teams and an operator."""

import copy

TOKENS = """\
read-write admin
read-write a name=team-a models=team-a/,hf://org/a
read-only a-reader name=team-a models=team-a/,public/
read-write b name=team-b models=team-b/
read-only customer name=customer models=public/,team-a/best
"""


def tokens_flags(folder, more=""):
    (folder / "tokens").write_text(TOKENS + more)
    return ["--tokens-file", folder / "tokens"]


def using(server, token):
    """The same server, called with a token."""
    other = copy.copy(server)
    other.metadata = [("authorization", f"Bearer {token}")]
    return other


def listed(server, **fields):
    return [entry.model for page in server.pages("ListModels", **fields) for entry in page.models]


def write_files(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
