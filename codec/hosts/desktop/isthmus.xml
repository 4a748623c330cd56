<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="image/x-isthmus">
    <comment>Isthmus image</comment>
    <glob pattern="*.isth"/>
    <magic priority="50">
      <match type="string" offset="0" value="\x89IST"/>
    </magic>
  </mime-type>
</mime-info>
