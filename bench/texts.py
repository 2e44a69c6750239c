"""What the benchmarks speak. Model-written. Each is one sentence, so that every side runs its model once on it."""

FIVE_SECONDS = "The old ferry left the harbor at dawn, carrying mail and fresh bread to the islands."
TEN_SECONDS = (
    "When the storm had finally passed, the villagers walked down to the shore, counted their boats, "
    "and began to mend the nets that the wind had torn during the night."
)
THIRTY_SECONDS = (
    "Long before the first train reached the valley, the potters had built their kilns along the river, where the "
    "clay was fine and the wood was cheap, and every autumn, when the harvest was in and the roads were still dry, "
    "they loaded their carts with bowls, jugs and roof tiles, drove them slowly over the pass to the market towns "
    "in the south, where they traded from morning until night, sleeping under the carts, eating what they had, "
    "and came home a month later with salt, cloth, iron tools and all the news of the world."
)
