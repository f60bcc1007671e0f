from runs.models.artifact import Artifact, Baseline, Pack
from runs.models.attempt import Attempt
from runs.models.call import ModelCall
from runs.models.capability import Capability, CapabilityCue, Survey
from runs.models.delivery import Delivery
from runs.models.host import WorkerHost
from runs.models.idempotency import IdempotencyKey
from runs.models.instance import Instance
from runs.models.issue import Issue
from runs.models.pattern import Encounter, Pattern, PatternCue, PatternSource
from runs.models.phase import Phase
from runs.models.project import PolicyVersion, Project
from runs.models.provider import Provider
from runs.models.run import Run
from runs.models.switch import StopSwitch
from runs.models.trajectory import Trajectory

__all__ = [
    "Artifact",
    "Attempt",
    "Baseline",
    "Capability",
    "CapabilityCue",
    "Delivery",
    "Encounter",
    "IdempotencyKey",
    "Instance",
    "Issue",
    "ModelCall",
    "Pack",
    "Pattern",
    "PatternCue",
    "PatternSource",
    "Phase",
    "PolicyVersion",
    "Project",
    "Provider",
    "Run",
    "StopSwitch",
    "Survey",
    "Trajectory",
    "WorkerHost",
]
