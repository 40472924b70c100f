"""Request and response models of a pool's candidates."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from service.fields import MAX_CANDIDATES, CandidateId, Data, KeyedRequest, StrictModel


class NewCandidate(StrictModel):
    """A candidate to add."""

    id: CandidateId
    vector: list[Any] = Field(json_schema_extra={"items": {"type": "number"}})
    data: Data = Field(None, description="Any JSON of your own. It comes back with each ask.")


class AddCandidatesRequest(KeyedRequest):
    """A chunk of candidates as JSON."""

    candidates: list[NewCandidate] = Field(max_length=MAX_CANDIDATES, fail_fast=True)


class AddCandidatesOptions(BaseModel):
    """The query parameters of an upload of candidates."""

    duplicates: Literal["add"] | None = Field(None, description="Add rows without ids even if the pool has them.")
    sheet: str | None = Field(None, description="The worksheet to read, if a workbook has several tables.")


class WithdrawRequest(KeyedRequest):
    """The candidates to withdraw."""

    ids: list[CandidateId] = Field(max_length=MAX_CANDIDATES, fail_fast=True)


class Candidate(BaseModel):
    """A candidate without its vector."""

    id: str
    data: Any
    withdrawn: bool


class CandidatePage(BaseModel):
    """A page of candidates."""

    candidates: list[Candidate]
    next: str | None = Field(description="The `cursor` of the next page, if there is one.")


class Added(BaseModel):
    """How many candidates were `added`, and how many `candidates` the pool now has."""

    added: int
    candidates: int


class Withdrawn(BaseModel):
    """How many candidates were withdrawn that had not been before."""

    withdrawn: int
