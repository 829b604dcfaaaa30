"""Calls the hub's own client, when the library needs a model that is not in the cache."""


def download(name: str, patterns: list[str]) -> tuple[bool, str] | None:
    """Whether it worked, with the folder or the reason. None if the client is not installed."""
    try:
        import huggingface_hub
    except ModuleNotFoundError as error:
        if error.name == "huggingface_hub":
            return None
        raise
    try:
        return True, str(huggingface_hub.snapshot_download(name, allow_patterns=patterns))
    except Exception as error:  # those of its HTTP library share no other base
        return False, str(error) or type(error).__name__
