"""The cost of a GPS error, and the estimate of its bias that each particle carries.

The bias is the part of the error that lasts for kilometres: a map is drawn a little askew, or a
receiver keeps the same satellites. It can put a whole run of fixes nearer to a parallel road.
"""


# The vector from a road to a fix, as its length and a unit vector.
cdef struct GpsError:
    float distance, east, north


# A ridge regression of the distance from the road on the direction of the error. A road shows only
# the component across it, so a bias along it stays unknown until the route turns.
cdef struct Bias:
    # The estimate, in metres.
    float east, north
    # The weighted sums of the normal equations.
    float distance_east, distance_north, east_east, east_north, north_north


cdef inline float laplace_cost(float scales) noexcept nogil:
    """Return the cost of an independent error of this many scales: Laplace, with a flat tail."""
    cdef float tail_start = 4
    cdef float tail_cost_per_scale = 0.5
    return min(scales, tail_start + tail_cost_per_scale * (scales - tail_start))


cdef inline float unbiased_distance(GpsError* error, Bias* bias) noexcept nogil:
    """Return the distance less the bias in its direction; negative if the bias is the larger."""
    return error.distance - error.east * bias.east - error.north * bias.north


cdef inline void update_bias(
    Bias* bias, GpsError* error, float weight, float retention, float prior_weight
) noexcept nogil:
    """Add one error to the estimate, by recursive least squares with exponential forgetting."""
    cdef float east = weight * error.east
    cdef float north = weight * error.north
    bias.distance_east = retention * bias.distance_east + east * error.distance
    bias.distance_north = retention * bias.distance_north + north * error.distance
    bias.east_east = retention * bias.east_east + east * error.east
    bias.east_north = retention * bias.east_north + east * error.north
    bias.north_north = retention * bias.north_north + north * error.north

    cdef float east_east = bias.east_east + prior_weight
    cdef float north_north = bias.north_north + prior_weight
    cdef float cross = bias.east_north
    cdef float determinant = east_east * north_north - cross * cross
    bias.east = (north_north * bias.distance_east - cross * bias.distance_north) / determinant
    bias.north = (east_east * bias.distance_north - cross * bias.distance_east) / determinant
