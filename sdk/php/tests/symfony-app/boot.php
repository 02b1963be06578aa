<?php

require 'Symfony/Bundle/FrameworkBundle/autoload.php';
require 'Symfony/Component/Console/autoload.php';
require 'Symfony/Component/Messenger/autoload.php';
require getenv('SDK_AUTOLOAD');

spl_autoload_register(static function (string $class): void {
    if (str_starts_with($class, 'App\\') && is_file($file = __DIR__ . '/src/' . substr($class, 4) . '.php')) {
        require $file;
    }
});

$kernel = new App\Kernel('prod', false);
$kernel->boot();

return $kernel;
