"""The options of a fit, and the features that they give."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

from procab._util import (
    ArgumentError,
    Floats,
    Ledger,
    are_indices,
    is_indptr,
    option,
)
from procab.context import (
    Incidents,
    attributes_onto_repaired,
    incidents_onto_repaired,
)
from procab.core.maxent import Feature, FeatureMatrix
from procab.learn.feature_choice import (
    default_features,
    fixed_weights,
    require_map_data,
)
from procab.model import (
    LINK_SIZE,
    features_named,
    road_feature_matrix,
)
from procab.network import Network

# A fit of so many fixes takes about 2 GB.
DEFAULT_SAMPLE_FIXES = 2_000_000


@dataclass(frozen=True)
class FitOptions:
    """What the costs may depend on, and what is kept of the map and the logs.

    Attributes:
        features: Names of groups of features, or of single features. None stands for the default
            ones that the map supplies.
        offsets: Whether each state and turn has a cost of its own. Without offsets the model is a
            plain recursive logit with standard errors, the same for all periods and drivers.
        fixed: The weights that are given and not estimated, by the name of their feature.
        link_size_at: The weights, by name, that give the link sizes, where not the estimates.
        context_columns: The columns of the logs to try as context factors.
        attributes: The user's numbers for each segment, by name. Each becomes a feature.
        incidents: The incidents during the trips.
        keep_map: Whether the map stays as it is drawn, without repairs.
        sample_fixes: About how many fixes the sample of trips has at most; None for all.
    """

    features: Sequence[str] | None = None
    offsets: bool = True
    fixed: Mapping[str, float] = field(default_factory=dict)
    link_size_at: Mapping[str, float] = field(default_factory=dict)
    context_columns: Sequence[str] = ()
    attributes: Mapping[str, Floats] = field(default_factory=dict)
    incidents: Incidents = field(default_factory=Incidents.join)
    keep_map: bool = False
    sample_fixes: int | None = None

    def check(self, network: Network) -> None:
        """Refuse a feature that the map does not give, before any time is spent on the logs."""
        if self.fixed and self.offsets:
            raise ArgumentError(
                f"{option('fixed')} needs {option('offsets', False)}, because offsets would make "
                "up for whatever value a coefficient is given."
            )
        if self.features is not None or self.fixed or self.link_size_at or self.attributes:
            matrix = self.feature_matrix(network, Ledger())
            require_map_data(matrix.features, network)
            fixed_weights(self.fixed, matrix.features)
            if LINK_SIZE in matrix.features:
                self._check_link_size(matrix)
            elif self.link_size_at:
                raise ArgumentError(
                    f"{option('link_size_at')} needs link-size among {option('features')}."
                )

    def fits(self, network: Network) -> bool:
        """Check the shapes and indices of the attributes and the incidents."""
        incidents = self.incidents
        by_segment = incidents.segment, incidents.share, incidents.offset
        return (
            all(values.shape == (network.segment_count,) for values in self.attributes.values())
            and all(column.shape == (len(incidents.segment),) for column in by_segment)
            and incidents.start.shape == incidents.end.shape == (len(incidents),)
            and incidents.indptr.shape == (len(incidents) + 1,)
            and is_indptr(incidents.indptr, len(incidents.segment))
            and are_indices(incidents.segment, network.segment_count)
        )

    def link_size_weights(self, matrix: FeatureMatrix) -> dict[Feature, float]:
        """Look up the features that `link_size_at` names."""
        others = [feature for feature in matrix.features if feature != LINK_SIZE]
        return fixed_weights(self.link_size_at, others, "link_size_at")

    def _check_link_size(self, matrix: FeatureMatrix) -> None:
        self.link_size_weights(matrix)
        if len(matrix.features) == 1:
            raise ArgumentError(f"The link size comes from other {option('features')}. Add some.")
        if self.offsets:
            raise ArgumentError(
                f"The link size needs {option('offsets', False)}: it is an attribute of the plain "
                "recursive logit."
            )
        if self.context_columns or len(self.incidents):
            raise ArgumentError(
                f"The link size cannot be fitted together with {option('context')} or "
                f"{option('incidents')}. Leave one of them out."
            )

    def feature_matrix(
        self, network: Network, ledger: Ledger, travel_time_s: Floats | None = None
    ) -> FeatureMatrix:
        """Compute the named features, or else the default ones, and those that are fixed."""
        names = default_features(network, ledger) if self.features is None else self.features
        compute = partial(
            road_feature_matrix, network, attributes=self.attributes, travel_time_s=travel_time_s
        )
        matrix = compute(names)
        others = [name for name in self.fixed if not features_named(name, matrix.features)]
        return compute([*names, *others]) if others else matrix

    def onto_repaired(self, network: Network) -> Self:
        """Carry the attributes and the incidents over from `network.drawn` to `network`."""
        if not network.repairs:
            return self
        return replace(
            self,
            attributes=attributes_onto_repaired(self.attributes, network),
            incidents=incidents_onto_repaired(self.incidents, network),
        )
