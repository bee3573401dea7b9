<PAMDataset>
<PAMRasterBand band="1">
  <Metadata>
{% for name, value in statistics.items() %}
    <MDI key="{{ name }}">{{ value }}</MDI>
{% endfor %}
    <MDI key="LAYER_TYPE">{{ "thematic" if names else "athematic" }}</MDI>
  </Metadata>
{% if names %}
  <CategoryNames>
{% for code in range(names|max + 1) %}
    <Category>{{ names.get(code, "") }}</Category>
{% endfor %}
  </CategoryNames>
  <GDALRasterAttributeTable tableType="thematic">
{# Types and usages are GDAL's GDALRATFieldType and GDALRATFieldUsage. #}
{% for name, type, usage in [("Value", 0, 5), ("Class_Name", 2, 2), ("Red", 0, 6), ("Green", 0, 7), ("Blue", 0, 8)] %}
    <FieldDefn index="{{ loop.index0 }}"><Name>{{ name }}</Name><Type>{{ type }}</Type><Usage>{{ usage }}</Usage></FieldDefn>
{% endfor %}
{% for key in layer.keys %}
    <Row index="{{ loop.index0 }}">{% for field in (key.value, key.label) + key.colour %}<F>{{ field }}</F>{% endfor %}</Row>
{% endfor %}
  </GDALRasterAttributeTable>
{% endif %}
</PAMRasterBand>
</PAMDataset>
