"""The tuning constants of the search, as one frozen configuration that is passed down as an argument."""

# ruff: noqa: RUF009 - the defaults are immutable
from dataclasses import dataclass

from grape_core.config.global_model import GlobalModelConfig
from grape_core.config.global_search import EvolutionConfig, GlobalSearchConfig, ShareConfig, TransferConfig
from grape_core.config.local_model import LocalModelConfig
from grape_core.config.local_search import DescentConfig, ProbeConfig, RadiusConfig, StepConfig
from grape_core.config.objectives import ObjectiveConfig
from grape_core.config.safety import SafetyConfig


@dataclass(frozen=True)
class SearchConfig:
    """All tuning constants. The service uses the defaults; benchmarks replace fields to tune or ablate them."""

    local_model: LocalModelConfig = LocalModelConfig()
    objective: ObjectiveConfig = ObjectiveConfig()
    descent: DescentConfig = DescentConfig()
    radius: RadiusConfig = RadiusConfig()
    probe: ProbeConfig = ProbeConfig()
    step: StepConfig = StepConfig()
    safety: SafetyConfig = SafetyConfig()
    global_model: GlobalModelConfig = GlobalModelConfig()
    global_search: GlobalSearchConfig = GlobalSearchConfig()
    evolution: EvolutionConfig = EvolutionConfig()
    share: ShareConfig = ShareConfig()
    transfer: TransferConfig = TransferConfig()


DEFAULT_CONFIG = SearchConfig()
