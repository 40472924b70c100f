"""The Python client of GRAPE, for a server or for a database opened in this process.

Example:
    study = Client("sqlite:///studies.db").create_study("bowl", parameters=[{"name": "x", "low": -1, "high": 1}])
    print(study.optimize(lambda params: (params["x"] - 0.3) ** 2, trials=30)["params"])
"""

lazy from grape_client.async_client import AsyncClient, AsyncStudy
lazy from grape_client.client import Client, Study
lazy from grape_client.errors import GrapeError, ObjectiveError
lazy from grape_client.replies import Asked, Effects, Prediction, Recommendation, StudyInfo, Trial

__all__ = [
    "Asked",
    "AsyncClient",
    "AsyncStudy",
    "Client",
    "Effects",
    "GrapeError",
    "ObjectiveError",
    "Prediction",
    "Recommendation",
    "Study",
    "StudyInfo",
    "Trial",
]
