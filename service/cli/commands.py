"""The server's commands. Each takes the parsed command line."""

import sys
from argparse import Namespace
from pathlib import Path

lazy import httpx
lazy import uvicorn

from grape_client.cli.output import print_table
from service.errors import StartupError
from service.settings import DatabaseSettings, Settings, is_loopback
lazy from service import telemetry
lazy from service.application import administration
lazy from service.http.server import create_server_app

# Lab clients hold a connection through a slow evaluation; uvicorn's 5 s would race with their next request.
KEEP_ALIVE_SECONDS = 75
SHUTDOWN_SECONDS = 25


def _get_database(options: Namespace) -> str:
    return DatabaseSettings.from_flags(database=options.database).database


def run_server(options: Namespace) -> None:
    """Migrate the database, and serve until a signal arrives."""
    settings = Settings.from_flags(**vars(options))
    requires_tokens = administration.are_tokens_required(settings.database)
    if not requires_tokens and not is_loopback(settings.host):
        raise StartupError(f"on {settings.host} anybody could change your studies; first run `grape token create NAME`")
    log = telemetry.configure_logging()
    log.info("starting", dashboard=settings.url, tokens=requires_tokens, workers=settings.workers)
    uvicorn.run(
        create_server_app(settings, log),
        host=settings.host,
        port=settings.port,
        workers=1,  # otherwise uvicorn reads WEB_CONCURRENCY, which hosting platforms set
        proxy_headers=False,
        ws="none",
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        log_config=None,
        access_log=False,
    )


def check_health(options: Namespace) -> None:
    """Request /health from the server that has these settings, ignoring `http_proxy`."""
    url = Settings.from_flags(**vars(options), workers=1).url + "health"
    try:
        response = httpx.get(url, trust_env=False, verify=False, timeout=10)  # plain HTTP needs no certificates
    except httpx.TransportError as error:
        raise StartupError(f"cannot reach {url}: {error}") from None
    if not response.is_success:
        raise StartupError(f"{url} answered {response.status_code}: {response.text}")


def back_up_database(options: Namespace) -> None:
    """Copy the SQLite database to `options.file`."""
    administration.back_up_database(_get_database(options), Path(options.file))


def create_token(options: Namespace) -> None:
    """Print a new token on standard output."""
    database = _get_database(options)
    token = administration.create_token(database, options.name, options.scope, options.study)
    print(f"Every caller of {administration.describe_database(database)} now needs a token.", file=sys.stderr)
    print(token)


def list_tokens(options: Namespace) -> None:
    """Print a table of the tokens that are not revoked."""
    rows = [
        [token.name, token.scope, ", ".join(token.studies or ["all"]), f"{token.created_at:%Y-%m-%d}"]
        for token in administration.list_tokens(_get_database(options))
    ]
    print_table(["name", "scope", "studies", "created"], rows)


def revoke_token(options: Namespace) -> None:
    """Revoke the token `options.name`."""
    administration.revoke_token(_get_database(options), options.name)
