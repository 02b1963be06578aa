<?xml version="1.0"?>
<ruleset name="Drover">
    <file>.</file>
    <arg name="extensions" value="php"/>
    <exclude-pattern type="relative">^target/*</exclude-pattern>
    <exclude-pattern>*/.cache/*</exclude-pattern>
    <exclude-pattern>*/node_modules/*</exclude-pattern>
    <exclude-pattern>*/crates/drover-cli/sdk/*</exclude-pattern>
    <rule ref="PSR12"/>
</ruleset>
