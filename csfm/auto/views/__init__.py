"""The views: each is one notion of which rows are alike, with its way to fit the labels."""
