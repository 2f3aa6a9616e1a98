"""Forecasting a series with networks."""
