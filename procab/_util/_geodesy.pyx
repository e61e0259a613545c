"""The kernel that puts positions on a sphere."""

from libc.math cimport M_PI, cos, sin

import numpy as np


def on_sphere(const double[:] lat, const double[:] lon, double radius):
    """Convert degrees to (x, y, z) on a sphere round the origin."""
    cdef double[:, ::1] position = np.empty((lat.shape[0], 3))
    cdef Py_ssize_t point
    cdef double phi, lam, cos_phi, sin_phi, cos_lam, sin_lam
    with nogil:
        for point in range(lat.shape[0]):
            phi = lat[point] * (M_PI / 180)
            lam = lon[point] * (M_PI / 180)
            cos_phi, sin_phi = cos(phi), sin(phi)
            cos_lam, sin_lam = cos(lam), sin(lam)
            position[point, 0] = radius * (cos_phi * cos_lam)
            position[point, 1] = radius * (cos_phi * sin_lam)
            position[point, 2] = radius * sin_phi
    return np.asarray(position)
