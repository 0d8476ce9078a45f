"""Goes through every object without holding up the event loop."""

from collections.abc import AsyncIterator

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.records import Record
from orchestrator.engine.tasks import paced


async def scan(graph: Graph) -> AsyncIterator[Record]:
    """Yields each object as it is at that moment. To miss no newcomer, observe the graph before calling this."""
    async for id in paced(list(graph.records)):
        if record := graph.records.get(id):
            yield record
