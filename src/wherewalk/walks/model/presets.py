"""Walks that can be asked for by name: those that `flights` fits to the five sites of Rhee et al. 2008.

The traces are the CRAWDAD data set ncsu/mobilitymodels, by Rhee, Shin, Hong, Lee, Kim and Chong (CC BY 4.0).
``examples/places_fits.py`` fits them again.
"""

from dataclasses import replace

from wherewalk.walks.model.laws import FlightTime, Stable
from wherewalk.walks.model.places import Places
from wherewalk.walks.model.walk import Walk

_LEVY = {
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


def _among_places(site: str, side_m: float, flights_m: Stable, pauses_s: Stable, places: Places) -> Walk:
    levy = _LEVY[site]
    return replace(
        levy,
        flights_m=flights_m,
        pauses_s=pauses_s,
        width_m=side_m,
        height_m=side_m,
        places=places,
        levy=levy,
    )


PRESETS = {
    "ncsu": _among_places(
        "ncsu",
        10000.0,
        Stable(exponent=1.34, scale=5.2, max=80.0),
        Stable(exponent=0.6, scale=2.91, max=50000.0),
        Places(
            site_m=3630.0,
            district_m=532.0,
            place_m=26.1,
            district_skew=2.31,
            place_skew=1.15,
            home_district_skew=2.39,
            home_place_skew=1.75,
            favourite_skew=0.98,
            homeward_share=0.0981,
            roaming_share=0.727,
            stay_s=1890.0,
            home_stay_s=12100.0,
            first_stay_s=304.0,
            stay_spread=2.49,
            pull=0.849,
            near_flights=17.3,
            far_flights=3.46,
            flights_growth=0.636,
        ),
    ),
    "kaist": _among_places(
        "kaist",
        20000.0,
        Stable(exponent=1.12, scale=9.26, max=300.0),
        Stable(exponent=0.54, scale=0.524, max=50000.0),
        Places(
            site_m=3780.0,
            district_m=358.0,
            place_m=30.2,
            district_skew=3.24,
            place_skew=1.25,
            home_district_skew=3.08,
            home_place_skew=1.33,
            favourite_skew=1.15,
            homeward_share=0.158,
            roaming_share=0.576,
            stay_s=1860.0,
            home_stay_s=2570.0,
            first_stay_s=847.0,
            stay_spread=1.46,
            pull=0.899,
            near_flights=8.9,
            far_flights=2.22,
            flights_growth=0.376,
        ),
    ),
    "newyork": _among_places(
        "newyork",
        20000.0,
        Stable(exponent=1.24, scale=8.58, max=400.0),
        Stable(exponent=0.38, scale=0.43, max=50000.0),
        Places(
            site_m=7370.0,
            district_m=734.0,
            place_m=30.5,
            district_skew=1.17,
            place_skew=1.12,
            home_district_skew=1.86,
            home_place_skew=1.91,
            favourite_skew=1.38,
            homeward_share=0.217,
            roaming_share=0.413,
            stay_s=1150.0,
            home_stay_s=1170.0,
            first_stay_s=122.0,
            stay_spread=2.5,
            pull=0.872,
            near_flights=16.9,
            far_flights=3.74,
            flights_growth=0.247,
        ),
    ),
    "orlando": _among_places(
        "orlando",
        20000.0,
        Stable(exponent=1.12, scale=7.45, max=600.0),
        Stable(exponent=0.68, scale=2.45, max=5000.0),
        Places(
            site_m=5730.0,
            district_m=221.0,
            place_m=3.08,
            district_skew=0.59,
            place_skew=1.21,
            home_district_skew=1.66,
            home_place_skew=1.83,
            favourite_skew=0.918,
            homeward_share=0.0931,
            roaming_share=0.0549,
            stay_s=3050.0,
            home_stay_s=1450.0,
            first_stay_s=269.0,
            stay_spread=0.511,
            pull=0.169,
            near_flights=9.77,
            far_flights=1.09,
            flights_growth=0.249,
        ),
    ),
    "statefair": _among_places(
        "statefair",
        2000.0,
        Stable(exponent=1.2, scale=7.79, max=200.0),
        Stable(exponent=0.68, scale=4.7, max=2000.0),
        Places(
            site_m=283.0,
            district_m=153.0,
            place_m=16.0,
            district_skew=1.71,
            place_skew=1.5,
            home_district_skew=2.09,
            home_place_skew=1.06,
            favourite_skew=0.927,
            homeward_share=0.0632,
            roaming_share=0.185,
            stay_s=587.0,
            home_stay_s=282.0,
            first_stay_s=185.0,
            stay_spread=0.727,
            pull=0.123,
            near_flights=19.2,
            far_flights=1.93,
            flights_growth=0.417,
        ),
    ),
}
