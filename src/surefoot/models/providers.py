"""The providers, and where a model's name points."""

import os
from dataclasses import dataclass
from urllib.parse import urlsplit

from surefoot.core.values import UsageError

SERVER_KEY = "SUREFOOT_API_KEY"


@dataclass(frozen=True)
class Provider:
    prefix: str
    """As pydantic-ai spells it."""
    label: str
    key_variables: tuple[str, ...]
    suggested_model: str = ""


OPENAI = Provider("openai", "OpenAI", ("OPENAI_API_KEY",), "gpt-6.2-sol")
OLLAMA = Provider("ollama", "Ollama", ("OLLAMA_API_KEY",))
PROVIDERS = {
    provider.prefix: provider
    for provider in (
        Provider("anthropic", "Anthropic", ("ANTHROPIC_API_KEY",), "claude-sonnet-5-6"),
        OPENAI,
        Provider("google", "Gemini", ("GEMINI_API_KEY", "GOOGLE_API_KEY"), "gemini-3.8-flash"),
        Provider("deepseek", "DeepSeek", ("DEEPSEEK_API_KEY",), "deepseek-v4-pro"),
        Provider("alibaba", "Qwen", ("DASHSCOPE_API_KEY", "ALIBABA_API_KEY"), "qwen-plus"),
        Provider("moonshotai", "Kimi", ("MOONSHOT_API_KEY", "MOONSHOTAI_API_KEY"), "kimi-k3"),
        Provider("zai", "GLM", ("ZAI_API_KEY", "ZHIPUAI_API_KEY"), "glm-5.3"),
        Provider("openrouter", "OpenRouter", ("OPENROUTER_API_KEY",), "anthropic/claude-sonnet-5.6"),
        OLLAMA,
    )
}
PREFIXES = PROVIDERS | {"openai-responses": OPENAI, "openai-chat": OPENAI}

KEY_VARIABLES = (
    SERVER_KEY,
    *(variable for provider in PROVIDERS.values() for variable in provider.key_variables),
    # The libraries read these by themselves.
    "ANTHROPIC_AUTH_TOKEN",
    "OPENAI_ADMIN_KEY",
    "HF_TOKEN",
    "HUGGING_FACE_HUB_TOKEN",
)


@dataclass(frozen=True)
class Endpoint:
    prefix: str
    """Empty for any Chat Completions server."""
    model: str
    base_url: str | None

    @property
    def name(self) -> str:
        return f"{self.prefix}:{self.model}" if self.prefix else self.model

    @property
    def provider(self) -> Provider | None:
        return PREFIXES.get(self.prefix)

    @property
    def key_variables(self) -> tuple[str, ...]:
        """In order of preference. A bare name never gets a provider's key."""
        own = self.provider.key_variables if self.provider else ()
        return (SERVER_KEY, *own) if self.base_url else own

    @property
    def account(self) -> str:
        """Its name in the keyring."""
        return self.provider.prefix if self.provider else address(self.base_url or "")


def find_endpoint(name: str, base_url: str | None) -> Endpoint:
    url = checked_url(base_url) if base_url and base_url.strip() else None
    prefix, colon, model = name.partition(":")
    prefix = prefix.lower()
    if colon and prefix in PREFIXES:
        if not model.strip():
            raise UsageError("model.name_missing", prefix=prefix)
        if prefix == OLLAMA.prefix:
            url = ollama_url(url) + "/v1"
        elif url and prefix in ("anthropic", "google"):
            url = url.removesuffix("/v1").removesuffix("/v1beta")  # their SDKs add the version
        return Endpoint(prefix, model.strip(), url)
    if url:
        # The name may hold a colon of its own, as in `qwen3:8b`.
        return Endpoint("", name, url)
    raise UsageError("model.provider_unknown", model=name, providers=", ".join(PROVIDERS))


def checked_url(text: str) -> str:
    url = text.strip().rstrip("/").removesuffix("/chat/completions")
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or not url.isprintable() or " " in url:
        # What precedes an @ or follows a ? may be a password.
        raise UsageError("model.bad_url", url=url.rpartition("@")[2].partition("?")[0])
    return url


def address(url: str) -> str:
    """Scheme, host and port, without any password."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"


def ollama_url(base_url: str | None = None) -> str:
    url = base_url or os.environ.get("OLLAMA_BASE_URL") or os.environ.get("OLLAMA_HOST") or "localhost"
    if "://" not in url:
        url = f"http://{url}" if ":" in url.rpartition("]")[2] else f"http://{url}:11434"
    return checked_url(url).removesuffix("/v1")
