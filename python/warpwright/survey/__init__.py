"""Draws calls at random, verifies them, and times them beside PyTorch and NumPy.

Run it as `python -m warpwright.survey`. The manual's page is docs/survey.md.
"""
