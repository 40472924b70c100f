"""The grammar of the server's commands. It imports nothing slow, so that --help is quick."""

import sys
from argparse import ArgumentParser, Namespace

from grape_client.cli import parser as client_parser
lazy from service.cli import commands
lazy from service.errors import StartupError

_SETTING_HELP = {
    "database": "an SQLite file or postgresql://user@host/name (default sqlite:///grape.db)",
    "host": "address to listen on; any but loopback needs tokens (default 127.0.0.1)",
    "port": "port to listen on (default 8000)",
    "workers": "processes that compute asks (default one for each core, from 2 to 4)",
    "deadline": "seconds before an ask falls back (default 3)",
}


def _add_command(
    group: client_parser.Commands, name: str, description: str, function_name: str, *settings: str
) -> ArgumentParser:
    def run_command(options: Namespace) -> None:
        try:
            getattr(commands, function_name)(options)
        except StartupError as error:
            sys.exit(f"grape: {error}")

    parser = group.add_parser(name, help=description, description=description)
    parser.set_defaults(run=run_command)
    for setting in settings or ["database"]:
        parser.add_argument(f"--{setting}", help=f"{_SETTING_HELP[setting]}; or set $GRAPE_{setting.upper()}")
    return parser


def _add_server_commands(group: client_parser.Commands) -> None:
    _add_command(group, "serve", "run the server", "run_server", *_SETTING_HELP)
    _add_command(group, "health", "exit with 0 if this machine's server is healthy", "check_health", "host", "port")
    _add_command(group, "backup", "copy a live SQLite database", "back_up_database").add_argument("file")
    token = group.add_parser("token", help="manage access tokens").add_subparsers(required=True, metavar="action")
    create = _add_command(token, "create", "print a new token; from then on, every caller needs one", "create_token")
    create.add_argument("name", help="the token's owner")
    create.add_argument("--scope", choices=["read", "run", "admin"], default="run", help="default: run (ask and tell)")
    create.add_argument("--study", action="append", help="only this study; may be repeated")
    _add_command(token, "list", "list the tokens", "list_tokens")
    _add_command(token, "revoke", "revoke a token, with immediate effect", "revoke_token").add_argument("name")


def main() -> None:
    """Run the command that `sys.argv` names."""
    client_parser.main(_add_server_commands)
