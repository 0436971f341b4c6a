"""Telling people about a run, through a webhook in Slack's format."""

import logging
import re

import httpx
from pydantic import SecretStr

from nqtm.base.markup import slack_escape
from nqtm.errors import InputError, ServiceError
from nqtm.store.results import IngestResult
from nqtm.store.sources import FAILURES, source_health
from nqtm.workspace import Workspace

TIMEOUT_SECONDS = 10
# Slack splits a longer message at any place, also within a link.
MESSAGE_CHARACTERS = 3_900
_REST = "\n… The rest is too long for a message: see `nqtm trends --since 7d` and `nqtm status`."


def post(webhook: SecretStr, text: str) -> None:
    """As one message, so that trying again doubles nothing. The end of a long text is left out, and it says so."""
    if len(text) > MESSAGE_CHARACTERS:
        start = text[: MESSAGE_CHARACTERS - len(_REST)]
        whole_lines = start.rpartition("\n")[0]
        # A long line is cut before a link or an escape that would stay open.
        text = (whole_lines if len(whole_lines) > len(start) / 2 else re.sub(r"<[^>]*$|&\w*$", "", start)) + _REST
    _send(webhook, text)


def _send(webhook: SecretStr, text: str) -> None:
    """The whole address of a webhook is its password, so no error and no log repeats it."""
    logging.getLogger("httpx").setLevel(logging.WARNING)
    try:
        reply = httpx.post(
            webhook.get_secret_value(), json={"text": text, "unfurl_links": False}, timeout=TIMEOUT_SECONDS
        )
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise ServiceError(f"The webhook could not be reached ({type(error).__name__}).") from None
    if reply.is_server_error or reply.status_code == httpx.codes.TOO_MANY_REQUESTS:
        raise ServiceError(f"The webhook answered {reply.status_code}.")
    if not reply.is_success:
        raise InputError(f"The webhook answered {reply.status_code}: check its address in nqtm.toml.")


def tell_of_lasting_failures(workspace: Workspace, webhook: SecretStr, ingested: IngestResult) -> None:
    """Once for each outage of a source, and not at every poll."""
    tried = {report.source for report in ingested.sources if report.status == "failed"}
    if tried and webhook.get_secret_value():
        lasting = [found for found in source_health(workspace) if found.failures == FAILURES and found.source in tried]
        if lasting:
            post(webhook, slack_escape("\n".join(found.complaint for found in lasting)))
