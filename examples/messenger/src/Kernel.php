<?php

declare(strict_types=1);

namespace App;

use Drover\Symfony\DroverBundle;
use Symfony\Bundle\FrameworkBundle\FrameworkBundle;
use Symfony\Bundle\FrameworkBundle\Kernel\MicroKernelTrait;
use Symfony\Component\DependencyInjection\Loader\Configurator\ContainerConfigurator;
use Symfony\Component\HttpKernel\Kernel as BaseKernel;

/** The application's configuration, in one file. The bundle and the transport's DSN are all that is new. */
final class Kernel extends BaseKernel
{
    use MicroKernelTrait;

    public function registerBundles(): iterable
    {
        return [new FrameworkBundle(), new DroverBundle()];
    }

    public function getProjectDir(): string
    {
        return dirname(__DIR__);
    }

    protected function configureContainer(ContainerConfigurator $container): void
    {
        $container->extension('framework', ['messenger' => [
            'transports' => ['async' => 'drover://default/async'],
            'routing' => [Welcome::class => 'async'],
        ]]);
        $container->services()->set(WelcomeHandler::class)->tag('messenger.message_handler');
        $container->services()->alias('bus', 'messenger.default_bus')->public();
    }
}
