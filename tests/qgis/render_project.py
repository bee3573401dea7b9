"""Open a project in real headless QGIS, draw it, and print what QGIS made of it as JSON.

Run with the Python that has QGIS: /usr/bin/python3 tests/qgis/render_project.py out/project.qgs qgis.png
"""

import json
import os
import sys

os.environ["QT_QPA_PLATFORM"] = "offscreen"

from qgis.core import (
    QgsApplication,
    QgsLayerTreeModel,
    QgsMapRendererSequentialJob,
    QgsMapSettings,
    QgsProject,
    QgsRasterLayer,
    QgsVectorLayer,
)
from qgis.gui import QgsMapCanvas
from qgis.PyQt.QtCore import QSize


def look(layer):
    if isinstance(layer, QgsRasterLayer):
        return [[label, colour.name()] for label, colour in layer.renderer().legendSymbologyItems()]
    return [[item.label(), item.symbol().color().name()] for item in layer.renderer().legendSymbolItems()]


def describe(node, model):
    layer = node.layer()
    # Opened outside the project, a file takes the style that lies beside it.
    alone = (QgsRasterLayer if isinstance(layer, QgsRasterLayer) else QgsVectorLayer)(layer.source())
    return {
        "name": layer.name(),
        "valid": layer.isValid(),
        "visible": node.isVisible(),
        "features": layer.featureCount() if isinstance(layer, QgsVectorLayer) else None,
        "legend": [entry.data(0) for entry in model.layerLegendNodes(node)],
        "look": look(layer),
        "look_alone": look(alone),
        "crs_as_file": layer.crs() == alone.crs(),
    }


def render(project, canvas, picture):
    settings = QgsMapSettings()
    settings.setLayers(project.layerTreeRoot().checkedLayers())
    settings.setDestinationCrs(project.crs())
    settings.setOutputSize(QSize(1200, 1000))
    settings.setExtent(canvas.extent())
    job = QgsMapRendererSequentialJob(settings)
    job.start()
    job.waitForFinished()
    job.renderedImage().save(picture)
    return settings.visibleExtent(), [error.message for error in job.errors()]


def main(path, picture):
    project, canvas = QgsProject.instance(), QgsMapCanvas()
    canvas.setObjectName("theMapCanvas")  # as in the desktop program, so it opens on the saved view
    if not project.read(path):
        sys.exit(project.error())
    extent, errors = render(project, canvas, picture)
    model = QgsLayerTreeModel(project.layerTreeRoot())
    return {
        "title": project.title(),
        "crs": project.crs().authid(),
        "extent": [extent.xMinimum(), extent.yMinimum(), extent.xMaximum(), extent.yMaximum()],
        "errors": errors,
        "layers": [describe(node, model) for node in project.layerTreeRoot().findLayers()],
    }


if __name__ == "__main__":
    application = QgsApplication([], True)
    application.initQgis()
    print(json.dumps(main(*sys.argv[1:])), flush=True)
    os._exit(0)  # QGIS can crash while Python takes its objects down
