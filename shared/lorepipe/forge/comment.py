"""The one comment that we keep on a pull request."""

from lorepipe.forge.model import Comment, Forge

MARKER = "<!-- lorepipe:report -->"


def keep_comment(forge: Forge, number: int, markdown: str, *, is_news: bool) -> str:
    """Returns what was done. Only news starts a comment, since a new one notifies people."""
    body = f"{MARKER}\n{markdown}"
    ours = _find_ours(forge, number)
    if ours is None:
        if not is_news:
            return "had nothing to say on"
        forge.add_comment(number, body)
        return "commented on"
    if ours.body.replace("\r\n", "\n").strip() == body.strip():
        return "left the comment as it was on"
    forge.edit_comment(number, ours.id, body)
    return "updated the comment on"


def _find_ours(forge: Forge, number: int) -> Comment | None:
    marked = [comment for comment in forge.comments(number) if comment.body.startswith(MARKER)]
    # Anyone can type the marker, and a token that may write can edit anyone's comment.
    login = forge.login().lower() if marked else ""
    ours = (comment for comment in marked if comment.author.lower() == login)
    return min(ours, default=None)
