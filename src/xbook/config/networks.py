"""The keys of the source section that concern X and Bluesky."""

from xbook.config.section import Section


class NetworkSource(Section):
    pass
