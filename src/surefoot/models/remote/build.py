"""Sets up pydantic-ai's model for an endpoint. Each SDK is imported only when it is the one in use."""

import warnings
from typing import Any

import httpx2
from pydantic_ai.exceptions import DeprecatedModelWarning, UnsupportedSettingWarning
from pydantic_ai.messages import InstructionPart
from pydantic_ai.models import Model, ModelRequestParameters, infer_model
from pydantic_ai.providers import infer_provider_class
from pydantic_ai.tools import ToolDefinition

from surefoot.core.text import valid_text
from surefoot.models.base import Request
from surefoot.models.providers import OPENAI, Endpoint

# Keep-alive comments would reset a read timeout, so the client times silence between events itself.
TIMEOUT = httpx2.Timeout(None, connect=10)
LOOPBACK = ("localhost", "127.0.0.1", "[::1]")

# They are advice for programmers, and would land in the middle of the user's screen.
warnings.filterwarnings("ignore", module=r"pydantic_ai\.")
warnings.filterwarnings("ignore", category=DeprecatedModelWarning)
warnings.filterwarnings("ignore", category=UnsupportedSettingWarning)


def http_client() -> httpx2.AsyncClient:
    async def keep_timeout(request: httpx2.Request) -> None:
        # Google's SDK would replace it with one long limit for every phase.
        request.extensions["timeout"] = TIMEOUT.as_dict()

    return httpx2.AsyncClient(
        timeout=TIMEOUT,
        # Approvals put long pauses between requests, and a kept connection saves a TLS handshake.
        limits=httpx2.Limits(max_connections=None, max_keepalive_connections=32, keepalive_expiry=50),
        mounts={f"all://{host}": None for host in LOOPBACK},  # never through a proxy
        event_hooks={"request": [keep_timeout]},
    )


def build_model(endpoint: Endpoint, key: str | None, http: httpx2.AsyncClient, require_finish: bool) -> Model:
    # Without a stand-in, the SDK would send OPENAI_API_KEY.
    options: dict[str, Any] = {"api_key": key or "none", "base_url": endpoint.base_url, "http_client": http}
    provider: Any
    if endpoint.prefix:
        provider = infer_provider_class(endpoint.prefix)(**options)
        model = infer_model(endpoint.name, lambda _: provider)
    else:
        from pydantic_ai.models.openai import OpenAIChatModel
        from pydantic_ai.profiles.openai import OpenAIModelProfile
        from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

        provider = OpenAICompatibleProvider("server", **options)
        # What a gateway accepts is for the gateway to say.
        profile = OpenAIModelProfile(openai_chat_function_tools_require_reasoning_off=False)
        model = OpenAIChatModel(endpoint.model, provider=provider, profile=profile)
    if endpoint.prefix != "google":
        provider.client.max_retries = 0
    if endpoint.prefix not in ("google", "anthropic"):
        from surefoot.models.remote.openai_sdk import forget_openai_account, mend_streams

        if endpoint.provider is not OPENAI:
            forget_openai_account(provider.client)
        mend_streams(provider.client, require_finish)
    return model


def model_settings(endpoint: Endpoint, cache_key: str) -> Any:
    settings: dict[str, Any] = {"cache": True} if endpoint.prefix else {}
    if endpoint.provider is OPENAI:
        # Requests hold output from production hosts: ask OpenAI not to keep them.
        settings["openai_store"] = False
        if cache_key:
            settings["openai_prompt_cache_key"] = cache_key
    if endpoint.prefix == "zai":
        # Otherwise a long call arrives whole, after a long silence.
        settings["extra_body"] = {"tool_stream": True}
    return settings


def parameters(request: Request) -> ModelRequestParameters:
    # `tool_choice` is never set: many models refuse it, and changing it empties their caches.
    tools = [
        ToolDefinition(
            name=tool.name, description=tool.description, parameters_json_schema=tool.parameters, strict=False
        )
        for tool in request.tools
    ]
    instructions = [InstructionPart(content=valid_text(request.system))] if request.system else []
    return ModelRequestParameters(function_tools=tools, instruction_parts=instructions)
