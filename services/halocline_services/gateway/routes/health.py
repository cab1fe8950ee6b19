"""Probes, the services' health, and metrics."""

from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from halocline_services.gateway.changes import SECOND
from halocline_services.gateway.pipeline import Health
from halocline_services.gateway.resources import Resource, ThePipeline, problems

router = APIRouter(tags=["health"])


@router.get("/livez")
async def gateway_runs() -> dict[str, str]:
    return {"status": "ok"}


@router.get("/healthz", responses=problems(503))
async def pipeline_works(request: Request, pipeline: ThePipeline) -> dict[str, str]:
    """It needs no token, so it names the cause only to a client that may read `/api/health`."""
    health = pipeline.health()
    if not health.healthy:
        causes = [f"{service.name}: {service.problem}" for service in health.services if service.problem]
        cause = health.broker_problem or "; ".join(causes)
        raise HTTPException(503, cause if request.state.role else "the pipeline is not whole")
    return {"status": "ok"}


@router.get("/api/health", response_model=Health)
async def health(pipeline: ThePipeline) -> Response:
    async def read() -> Any:
        return pipeline.health().model_dump()

    return Resource(SECOND, read)


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(request: Request) -> Response:
    return Response(generate_latest(request.app.state.metrics), media_type=CONTENT_TYPE_LATEST)
