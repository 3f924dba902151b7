"""Walks that can be asked for by name: those that `flights` fits to the five sites of Rhee et al. 2008.

The traces are the CRAWDAD data set ncsu/mobilitymodels, by Rhee, Shin, Hong, Lee, Kim and Chong (CC BY 4.0).
``examples/levy_fits.py`` fits them again.
"""

from wherewalk.walks.model.laws import FlightTime, Stable
from wherewalk.walks.model.walk import Walk

PRESETS = {
    "ncsu": Walk(
        flights_m=Stable(exponent=0.648, scale=13.7, max=6000.0, short_share=0.675, short_scale=7.53),
        pauses_s=Stable(exponent=0.648, scale=3.37, max=30000.0),
        timing=FlightTime(k=21.6, rho=0.805, long_k=0.43, long_rho=0.187),
        width_m=10000.0,
        height_m=10000.0,
    ),
    "kaist": Walk(
        flights_m=Stable(exponent=1.14, scale=12.5, max=20000.0),
        pauses_s=Stable(exponent=0.529, scale=0.273, max=20000.0),
        timing=FlightTime(k=17.2, rho=0.741, long_k=7.67, long_rho=0.574),
        width_m=20000.0,
        height_m=20000.0,
    ),
    "newyork": Walk(
        flights_m=Stable(exponent=0.69, scale=7.24, max=20000.0),
        pauses_s=Stable(exponent=0.418, scale=0.0769, max=50000.0),
        timing=FlightTime(k=18.8, rho=0.772, long_k=0.246, long_rho=0.0638),
        width_m=20000.0,
        height_m=20000.0,
    ),
    "orlando": Walk(
        flights_m=Stable(exponent=1.18, scale=13.4, max=20000.0),
        pauses_s=Stable(exponent=0.749, scale=4.76, max=4000.0),
        timing=FlightTime(k=15.0, rho=0.671, long_k=4.08, long_rho=0.531),
        width_m=20000.0,
        height_m=20000.0,
    ),
    "statefair": Walk(
        flights_m=Stable(exponent=1.08, scale=16.3, max=500.0),
        pauses_s=Stable(exponent=0.863, scale=12.7, max=900.0),
        timing=FlightTime(k=8.72, rho=0.449, long_k=8.72, long_rho=0.449),
        width_m=1000.0,
        height_m=1000.0,
    ),
}
