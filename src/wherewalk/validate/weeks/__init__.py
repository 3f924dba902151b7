"""Habits, judged on whole weeks: measures that analysts compute, and a classifier of person-weeks."""
