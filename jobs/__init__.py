"""Jobs for speech experiments."""
