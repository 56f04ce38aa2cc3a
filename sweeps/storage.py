"""Where studies are stored: SQLite in the workspace, or any database by its URL. Never in MLflow's."""

from importlib.util import find_spec
from pathlib import Path

from optuna.storages import RDBStorage
from sqlalchemy import URL, create_engine, inspect, make_url
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from harness.errors import UserError, missing_extra
from harness.tracking import tracking_uri
from harness.workspace import Workspace

_SQLITE_PATIENCE_SECONDS = 60
_SHARED = "Optuna and MLflow cannot share a database: both keep its version in the same table. Give --storage another."


def _place(url: URL) -> object:
    if url.get_backend_name() == "sqlite":
        return Path(url.database or "").resolve()
    return url.get_backend_name(), url.host, url.port or 5432, url.database


def _url(text: str | None, workspace: Workspace) -> URL:
    if text is None:
        return URL.create("sqlite", database=str(workspace.root / "optuna.db"))
    try:
        url = make_url(text)
    except (ArgumentError, ValueError) as error:
        raise UserError("Cannot read --storage. Write postgresql://user@host/database or sqlite:///file.db.") from error
    if url.drivername in ("postgres", "postgresql"):
        if not find_spec("psycopg"):
            raise missing_extra("PostgreSQL", "postgres")
        return url.set(drivername="postgresql+psycopg")
    return url


def open_storage(text: str | None, workspace: Workspace) -> RDBStorage:
    url, tracking = _url(text, workspace), tracking_uri(workspace)
    if "://" in tracking and _place(url) == _place(make_url(tracking)):
        raise UserError(_SHARED)
    is_sqlite = url.get_backend_name() == "sqlite"
    options = {"connect_args": {"timeout": _SQLITE_PATIENCE_SECONDS}} if is_sqlite else {"pool_pre_ping": True}
    try:
        # Two processes that create the tables at once would collide.
        with workspace.lock("optuna"):
            engine = create_engine(url)
            tables = inspect(engine).get_table_names()
            engine.dispose()
            if {"experiments", "runs"} <= set(tables):
                raise UserError(_SHARED)
            return RDBStorage(url.render_as_string(hide_password=False), options)
    except (SQLAlchemyError, ImportError) as error:
        cause = str(error).splitlines()[0][:200]
        raise UserError(f"Cannot open the storage {url} ({cause}). Check --storage and its server.") from error
