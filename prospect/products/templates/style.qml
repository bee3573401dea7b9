{% from "renderer.xml" import renderer %}
<?xml version="1.0" encoding="UTF-8"?>
<qgis version="3.22.0" styleCategories="Symbology|Labeling" labelsEnabled="{{ (layer.style == 'targets')|int }}">
{{ renderer(layer) }}
</qgis>
