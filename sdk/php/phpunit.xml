<?xml version="1.0"?>
<phpunit bootstrap="tests/bootstrap.php" failOnWarning="true" failOnRisky="true" failOnSkipped="true" cacheResult="false">
    <testsuites>
        <testsuite name="sdk">
            <directory>tests</directory>
        </testsuite>
    </testsuites>
</phpunit>
