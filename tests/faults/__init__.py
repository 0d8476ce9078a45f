"""The fault campaign: random stacks on two real API servers, torn down through a proxy that breaks things."""
