"""No module is in an import cycle, counting imports inside functions and under `TYPE_CHECKING`."""

from graphlib import TopologicalSorter

import grimp


def test_the_import_graph_is_acyclic():
    graph = grimp.build_graph("bee_audit", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    order = list(TopologicalSorter(imports).static_order())  # a CycleError lists the modules of the cycle
    assert order.index("bee_audit.errors") < order.index("bee_audit.api.audit")
