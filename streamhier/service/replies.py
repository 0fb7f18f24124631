"""Replies in JSON, and how refusals appear in the OpenAPI description."""

from typing import Any

import orjson
from pydantic import BaseModel
from starlette.responses import Response

from streamhier.service.problems import PROBLEM_TYPE


class ProblemDetails(BaseModel):
    type: str
    title: str
    status: int
    detail: str


REFUSED = {"description": "Refused", "content": {PROBLEM_TYPE: {"schema": ProblemDetails.model_json_schema()}}}
REFUSALS: dict[int | str, dict[str, Any]] = {"4XX": REFUSED, 503: REFUSED}


def json_of(content: Any) -> bytes:
    """Spell the content. A 32-bit score gets the digits that `predict` writes."""
    return orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS)


def reply(content: Any) -> Response:
    """Return the response for some content, or for the JSON that a worker has made of it."""
    return Response(content if isinstance(content, bytes) else json_of(content), media_type="application/json")
