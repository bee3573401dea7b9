{# How QGIS draws one layer, for both its .qml and the project. #}
{% macro symbol(name, type, class, options) %}
<symbol name="{{ name }}" type="{{ type }}" alpha="1"><layer class="{{ class }}" enabled="1"><Option type="Map">
{% for key, value in options.items() %}
  <Option name="{{ key }}" type="QString" value="{{ value }}"/>
{% endfor %}
</Option></layer></symbol>
{% endmacro %}

{% macro outline(name, colour, width) %}
{{ symbol(name, "fill", "SimpleFill", {"style": "no", "outline_color": colour|join(","), "outline_width": width}) }}
{% endmacro %}

{% macro line(name, colour, width) %}
{{ symbol(name, "line", "SimpleLine", {"line_color": colour|join(","), "line_width": width}) }}
{% endmacro %}

{% macro renderer(layer) %}
{% if layer.style == "classes" %}
<pipe><rasterrenderer type="paletted" band="1" opacity="1" alphaBand="-1"><colorPalette>
{% for key in layer.keys %}
  <paletteEntry value="{{ key.value }}" color="{{ key.colour|css }}" alpha="255" label="{{ key.label }}"/>
{% endfor %}
</colorPalette></rasterrenderer></pipe>
{% elif layer.style == "ramp" %}
{% set low, high = layer.keys[0].value, layer.keys[-1].value %}
<pipe><rasterrenderer type="singlebandpseudocolor" band="1" opacity="1" alphaBand="-1" classificationMin="{{ low }}" classificationMax="{{ high }}">
<rastershader><colorrampshader colorRampType="INTERPOLATED" clip="0" minimumValue="{{ low }}" maximumValue="{{ high }}">
{% for key in layer.keys %}
  <item value="{{ key.value }}" color="{{ key.colour|css }}" alpha="255" label="{{ key.label }}"/>
{% endfor %}
  <rampLegendSettings useContinuousLegend="0"/>
</colorrampshader></rastershader></rasterrenderer></pipe>
{% elif layer.style == "targets" %}
<renderer-v2 type="categorizedSymbol" attr="status">
<categories>
  <category value="new" symbol="0" label="New" render="true"/>
  <category value="known" symbol="1" label="At a known deposit" render="true"/>
  <category value="unchecked" symbol="2" label="Not checked against deposits" render="true"/>
</categories>
<symbols>{{ outline(0, palette.NEW_TARGET, 0.45) }}{{ outline(1, palette.KNOWN_TARGET, 0.3) }}{{ outline(2, palette.NEW_TARGET, 0.45) }}</symbols>
</renderer-v2>
<labeling type="simple"><settings>
  <text-style fieldName="rank" isExpression="0" fontSize="9" fontWeight="75" textColor="{{ palette.INK|join(',') }},255" textOpacity="1">
    <text-buffer bufferDraw="1" bufferSize="0.8" bufferSizeUnits="MM" bufferColor="255,255,255,255" bufferOpacity="1"/>
  </text-style>
  <placement placement="0" centroidInside="1" dist="1.5" distUnits="MM"/>
  <rendering drawLabels="1" obstacle="0"/>
  {# Where numbers collide, the better target keeps its own. #}
  <dd_properties><Option type="Map"><Option name="properties" type="Map"><Option name="Priority" type="Map">
    <Option name="active" type="bool" value="true"/><Option name="type" type="int" value="3"/>
    <Option name="expression" type="QString" value="max(0, 10 - 2 * ln(&quot;rank&quot;))"/>
  </Option></Option><Option name="type" type="QString" value="collection"/></Option></dd_properties>
</settings></labeling>
{% elif layer.style == "lineaments" %}
<renderer-v2 type="categorizedSymbol" attr="order">
<categories>
  <category value="major" symbol="0" label="Major" render="true"/>
  <category value="minor" symbol="1" label="Minor" render="true"/>
</categories>
<symbols>{{ line(0, palette.LINEAMENT, 0.6) }}{{ line(1, palette.LINEAMENT, 0.25) }}</symbols>
</renderer-v2>
{% else %}
<renderer-v2 type="singleSymbol"><symbols>
{% if layer.style == "rings" %}
{{ line(0, palette.RING, 0.5) }}
{% elif layer.geometry == "Polygon" %}
{{ symbol(0, "fill", "SimpleFill", {"color": "255,255,255,170", "outline_color": palette.INK|join(","), "outline_width": 0.25}) }}
{% elif layer.geometry == "Line" %}
{{ line(0, palette.INK, 0.6) }}
{% else %}
{{ symbol(0, "marker", "SimpleMarker", {"name": "circle", "size": 1.8, "color": "255,255,255", "outline_color": palette.INK|join(","), "outline_width": 0.3}) }}
{% endif %}
</symbols></renderer-v2>
{% endif %}
{% endmacro %}
