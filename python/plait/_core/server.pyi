# Written by ./run stubs.

"""The HTTP server."""



class Server:
    """An HTTP server."""

    def __init__(self, options: dict[str, object]) -> None:
        """Load the models, and listen."""

    def url(self) -> str:
        """Its address."""

    def models(self) -> list[str]:
        """Their names."""

    def stop(self) -> None:
        """Finish what is in flight."""
