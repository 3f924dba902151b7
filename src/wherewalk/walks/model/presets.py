"""Walks that can be asked for by name: those that `flights` fits to the five sites of Rhee et al. 2008.

The traces are the CRAWDAD data set ncsu/mobilitymodels, by Rhee, Shin, Hong, Lee, Kim and Chong (CC BY 4.0).
``examples/levy_fits.py`` fits them again.
"""

from wherewalk.walks.model.laws import FlightTime, Stable
from wherewalk.walks.model.walk import Walk

PRESETS = {
    "ncsu": Walk(
        flights_m=Stable(exponent=0.633, scale=16.9, max=11800.0, short_share=0.717, short_scale=7.53),
        pauses_s=Stable(exponent=0.637, scale=3.04, max=25800.0),
        timing=FlightTime(k=21.61, rho=0.8047, long_k=0.4298, long_rho=0.187),
        width_m=10540.0,
        height_m=5480.0,
    ),
    "kaist": Walk(
        flights_m=Stable(exponent=1.14, scale=12.6, max=18400.0),
        pauses_s=Stable(exponent=0.673, scale=0.985, max=28300.0),
        timing=FlightTime(k=17.21, rho=0.7411, long_k=7.672, long_rho=0.5745),
        width_m=24010.0,
        height_m=19170.0,
    ),
    "newyork": Walk(
        flights_m=Stable(exponent=0.698, scale=8.0, max=12600.0),
        pauses_s=Stable(exponent=0.508, scale=0.289, max=67100.0),
        timing=FlightTime(k=18.82, rho=0.7716, long_k=0.2458, long_rho=0.06382),
        width_m=21530.0,
        height_m=18050.0,
    ),
    "orlando": Walk(
        flights_m=Stable(exponent=1.18, scale=13.5, max=13900.0),
        pauses_s=Stable(exponent=0.797, scale=5.8, max=5200.0),
        timing=FlightTime(k=14.92, rho=0.6698, long_k=4.075, long_rho=0.5306),
        width_m=14750.0,
        height_m=13290.0,
    ),
    "statefair": Walk(
        flights_m=Stable(exponent=1.08, scale=16.6, max=476.0),
        pauses_s=Stable(exponent=0.912, scale=14.1, max=1150.0),
        timing=FlightTime(k=8.723, rho=0.4487, long_k=8.723, long_rho=0.4487),
        width_m=1000.0,
        height_m=1020.0,
    ),
}
