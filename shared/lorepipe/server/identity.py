"""The tool that says which installation is answering."""

from lorepipe.server.catalog import Arguments, Json, Operation
from lorepipe.server.visit import Visit


def runtime_identity(visit: Visit, given: Arguments) -> Json:
    running = visit.installation
    return {
        "version": running.version,
        "entrypoint": running.entrypoint,
        "packageRoot": running.root,
        "indexSchemaVersion": running.index_version,
    }


RUNTIME_IDENTITY = Operation(
    "commitlore_runtime_identity",
    "This server's version",
    "The version and location of the running server, for when it disagrees with the command line.",
    Arguments,
    runtime_identity,
)
