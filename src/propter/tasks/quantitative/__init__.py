"""Pearl's three rungs: association, intervention and counterfactuals, on binary variables."""
